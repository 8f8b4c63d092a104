static inline int twice(int x) { return x + x; }
int sum(int x) {
  { x = twice(x); }
  return x;
}
