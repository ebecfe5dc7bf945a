name: grapevine-leaves
suite: cultivar
title: Grapevine leaves
description: >-
  500 leaves of five grapevine cultivars, each photographed on white. It stands in for the oil tea photos
  of Zhu et al., which are not public.
source: https://www.muratkoklu.com/datasets/ (the fingerprint is that of a third-party mirror's copy)
licence: None seen; the authors ask to be cited
citation: Koklu, Unlersen, Ozkan, Aslan and Sabanci, Measurement 188, 110425, 2022, doi:10.1016/j.measurement.2021.110425
classes: [Ak, Ala_Idris, Buzgulu, Dimnit, Nazli]
protocol:
  image_size: 224
  epochs: 10
fingerprint: 5a14e56aa58ae09a
