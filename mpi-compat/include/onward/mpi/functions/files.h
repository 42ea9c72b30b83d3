/* File I/O. */
