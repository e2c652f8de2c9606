"""What all of Stowage builds on: errors, files, programs, and the gate for writes."""
