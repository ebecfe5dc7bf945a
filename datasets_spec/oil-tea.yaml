name: oil-tea
suite: cultivar
title: Oil tea cultivars
description: >-
  Field photos of the fruit of the five oil tea cultivars studied by Zhu et al.
source: Not public. The authors' set has 4,640 photos; bring your own, in one folder for each cultivar.
citation: Zhu, Yu, Zheng, Su and Chen, Agronomy 12(8), 1846, 2022, doi:10.3390/agronomy12081846
classes: [Ganshi 83-4, Changlin 53, Changlin 3, Ganshi 84-8, Gan 447]
protocol:
  split: [6, 2, 2]
  image_size: 224
  batch_size: 16
  augmentation: [bright, dim, gaussian, salt-pepper]
