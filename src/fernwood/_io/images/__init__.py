"""Files of pictures, volumes, labels and video; see `docs/image-files.md`."""
