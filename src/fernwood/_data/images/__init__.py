"""Images and their boxes or labels, from what a user gives to the arrays that the engine takes."""
