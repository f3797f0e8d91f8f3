"""From files, frames or graphs to the data that a job takes."""
