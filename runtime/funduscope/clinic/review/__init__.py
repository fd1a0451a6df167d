"""The clinician's part: viewing, signing, and checking the model against what was signed."""
