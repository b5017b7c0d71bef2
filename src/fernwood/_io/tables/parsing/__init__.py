"""Type inference: turning columns of text into numbers, dates or categories."""
