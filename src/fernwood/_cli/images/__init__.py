"""The commands on images and video: detection, tracking and segmentation."""
