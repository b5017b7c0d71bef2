"""Files of pictures, volumes, labels and video; see `docs/reference/image-files.md`."""
