"""The torch kernels. These modules are imported only once a call has a device.

A kernel has the original's signature. Its inputs arrive as `Array`s, its destination parameter is
always None, and it returns `Array`s or an `Alias`. It raises `Declined` for whatever it cannot
reproduce, including every argument that the original rejects. It never writes to an input.

To give the same bits on every device and under any torch setting, a kernel names the dtype and
device of each tensor that it creates, and convolves or multiplies matrices only in float64. It
divides only by tensors, because CUDA multiplies by the reciprocal of a Python number. Where a float
must round as the original's does, it multiplies and adds in separate calls, which no device can
fuse. It keeps every index in range itself: on CUDA a bad one is no exception to fall back from, but
ends the process's use of the device.
"""
