/* One-sided communication. */
