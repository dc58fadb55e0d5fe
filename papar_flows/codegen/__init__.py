"""Writes a workflow as an MPI program, and has what that program runs on."""
