"""What all object detectors share: training images, the multi-scale search, NMS, the threshold."""
