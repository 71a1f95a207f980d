static unsigned step(unsigned sum, unsigned char byte) { return sum * 31 + byte; }

unsigned checksum(const unsigned char* bytes, unsigned size) {
  unsigned sum = 0;
  while (size--) sum = step(sum, *bytes++);
  return sum;
}
