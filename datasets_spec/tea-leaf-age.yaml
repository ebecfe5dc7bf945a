name: tea-leaf-age
suite: cultivar
title: Tea leaf age
description: >-
  2,208 field photos of tea leaves in four classes of age, from T1 (1 to 2 days) to T4 (over 7 days), as other projects
  report. This is leaf age, not cultivar. The classes were shot in runs, so shots of the same minute stay together; a
  fifth of the photos have no time in their names.
source: >-
  TeaLeafAgeQuality (the fingerprint is that of the folder data/annoted in the mirror
  github.com/git-shamim/tea-leaf-quality at commit 1447bbc5)
licence: CC BY 4.0, as other projects report
citation: TeaLeafAgeQuality, doi:10.17632/7t964jmmy3
classes: 0=T1,1=T2,2=T3,3=T4
group_pattern: '(\d{8}_\d{4})\d\d'
protocol:
  folds: 5
  image_size: 160
  batch_size: 32
  epochs: 10
fingerprint: 7537995fe47e7548
