"""Random ferns: a fern puts a row in one of 2**S leaves by S yes-or-no tests."""
