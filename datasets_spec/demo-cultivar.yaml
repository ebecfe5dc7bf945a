name: demo-cultivar
suite: cultivar
title: Synthetic fruit demo
description: >-
  400 generated pictures of five made-up cultivars of fruit on foliage.
synthetic: true
generator: fruit
licence: Apache-2.0
protocol:
  image_size: 96
  epochs: 4
  seeds: 1
