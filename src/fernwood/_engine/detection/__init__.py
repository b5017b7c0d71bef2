"""What every detector of objects shares: its data, its search, and its threshold."""
