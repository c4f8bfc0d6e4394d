// Calls `use` with the bytes of a Python buffer, uncopied. The view is void once Python allocates again.
export function viewing(proxy, use) {
  const buffer = proxy.getBuffer('u8');
  try {
    return use(buffer.data);
  } finally {
    buffer.release();
  }
}
