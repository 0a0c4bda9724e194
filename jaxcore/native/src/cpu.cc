// Tells the loader which of the kernel libraries this processor can run.

extern "C" __attribute__((visibility("default"))) int voxjax_cpu_has_avx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
  return 0;
#endif
}
