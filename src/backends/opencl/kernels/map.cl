// Each output follows from its own index, so FINISH does it all.
KERNEL {
  const int first = get_global_id(0) * WIDTH;
  if (first < COUNT) FINISH(0, first);
}
