"""The steps by which `pairing` sorts a folder's files into visits."""
