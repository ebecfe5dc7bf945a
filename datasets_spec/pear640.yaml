name: pear640
suite: bud
title: Pear640
description: >-
  712 tiles of 59 orchard photos, with small pears boxed. It stands in for the tea bud photos of
  Cao et al., which are not public.
source: >-
  https://www.kaggle.com/datasets/projectlzp201910094/pear640 (the fingerprint is that of the mirror
  github.com/ai-agriculture-circuits-and-systems/Pear640 at commit 77af95b8)
licence: CC BY 4.0, as the mirror states
citation: Kodors, Sondors, Lācis, Rubauskis, Apeināns and Zarembo, 2023, doi:10.17770/etr2023vol1.7293
classes: [pear]
group_pattern: '^(.+)_\d+$'  # the tiles of one photo stay in one split
protocol:
  image_size: 320
  epochs: 20
  batch_size: 4  # with under 500 training tiles, batches of 16 give too few steps
  epochs_by_model:
    faster-rcnn: 2
fingerprint: 742b49f6d7531b8e
