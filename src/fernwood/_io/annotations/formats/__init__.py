"""One module for each format of annotation file. Readers yield `Annotation` records."""
