Collections:
  - Name: MDAFNet
    README: configs/mdafnet/README.md
    License: Apache License 2.0
    Paper:
      Title: >-
        MDAFNet: Multiscale Differential Edge and Adaptive Frequency Guided Network for Infrared
        Small Target Detection
Models:
  - Name: mdafnet-irstd1k
    In Collection: MDAFNet
    Config: configs/mdafnet/better/stage4_whole_frames.py
    Weights: mmir_plugin/zoo/weights/mdafnet-irstd1k.safetensors
    Metadata:
      Training Data: IRSTD-1K
      Training Resources: 2 cores of an AMD EPYC
      Parameters: 4454132
    Results:
      - Task: Semantic Segmentation
        Dataset: IRSTD-1K
        Metrics: {IoU: 68.41, Pd: 93.94, Fa: 11.05}
  - Name: mdafnet_short_irstd1k
    In Collection: MDAFNet
    Config: configs/mdafnet/short/stage2_large_crops.py
    Metadata:
      Training Data: IRSTD-1K
      Training Resources: 2 cores of an AMD EPYC
      Parameters: 4454132
    Results:
      - Task: Semantic Segmentation
        Dataset: IRSTD-1K
        Metrics: {IoU: 57.93, Pd: 91.92, Fa: 68.87}
