"""DICOM in and out, the worklist and FHIR delivery. Nothing else in the runtime opens a socket."""
