"""What every front end calls: the options, the choice of method, quality control and the result row."""
