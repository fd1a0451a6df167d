"""Sort a folder of photographs into patients and eyes."""
