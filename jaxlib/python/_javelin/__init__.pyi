from _javelin import kernels as kernels, native as native
