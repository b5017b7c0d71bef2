"""The classifier behind the features of images and of sequences: kernel ridge and extra trees."""
