/* Datatypes, packing and reduction operations. */
