// Each of COUNT items does what BODY says.
KERNEL {
  const int item = get_global_id(0);
  if (item < COUNT) {
    BODY;
  }
}
