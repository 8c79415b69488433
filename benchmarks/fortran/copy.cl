__kernel void copy(__global uint4 *restrict to, __global const uint4 *restrict from)
{
  to[get_global_id(0)] = from[get_global_id(0)];
}
