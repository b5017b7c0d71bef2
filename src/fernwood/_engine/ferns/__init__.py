"""Random ferns: a fern puts a row in one of 2**S cells by S yes-or-no tests."""
