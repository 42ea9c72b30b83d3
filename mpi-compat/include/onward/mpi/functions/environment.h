/* Start and end, errors, info objects, attributes and memory. */
