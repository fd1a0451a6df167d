"""What any program needs of its machine: files, threads, timing and the console."""
