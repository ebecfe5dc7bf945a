name: tea-buds
suite: bud
title: Tea buds
description: >-
  Phone photos of tea buds in a garden, labelled with labelImg, under the protocol of Cao et al.
source: Not public. The authors' set has 1,000 photos; bring your own, with VOC XML or YOLO labels.
citation: Cao, Fu, Zhu and Cai, Mathematical Biosciences and Engineering 19(12), 2022, doi:10.3934/mbe.2022602
protocol:
  split: [7, 1, 2]  # the paper's 8:2, with validation taken out of the 8
  image_size: 640
  epochs: 300
