"""A strict stand-in for the CUDA driver. Device memory is host memory, and stream work runs only on a synchronize.

So code that reads a result too early, or overwrites a pinned buffer too soon, gets wrong numbers. Any driver
function that is not here stays the real one, which fails for lack of a GPU.
"""

import ctypes
import functools
import threading

from cuda.bindings import driver

OK = driver.CUresult.CUDA_SUCCESS
CONTEXT = 0xC0


def _in_context(method):
    @functools.wraps(method)
    def checked(self, *arguments):
        assert self.context_stack[-1:] == [CONTEXT], f"{method.__name__} was called without our context"
        return method(self, *arguments)

    return checked


class FakeCuda:
    def __init__(self):
        self.calls = []
        self.fail = {}  # function name to the number of calls that succeed before one fails
        self.gpu_name = b"Stand-in GPU"
        self.device_memory, self.pinned_memory = {}, {}
        self.streams, self.graphs = {}, {}
        self.capturing = {}
        self.retained = 0
        self._threads = threading.local()
        self._handles = iter(range(0x1000, 1 << 30))

    @classmethod
    def functions(cls):
        return [name for name in dir(cls) if name.startswith("cu")]

    def install(self, monkeypatch):
        for name in self.functions():
            monkeypatch.setattr(driver, name, self._entry(name))

    def _entry(self, name):
        def entry(*arguments):
            self.calls.append(name)
            if name in self.fail:
                self.fail[name] -= 1
                if self.fail[name] == -1:
                    if name == "cuStreamEndCapture":
                        self.capturing.clear()
                    return (driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None)
            result = getattr(self, name)(*arguments)
            return (OK,) if result is None else (OK, result)

        entry.__name__ = name
        return entry

    @property
    def context_stack(self):
        return vars(self._threads).setdefault("stack", [])

    def leaks(self):
        held = {
            name: getattr(self, name) for name in ("device_memory", "pinned_memory", "streams", "graphs", "retained")
        }
        return [name for name, value in held.items() if value]

    def check_range(self, pool, address, size):
        assert any(start <= address and address + size <= start + len(block) for start, block in pool.items())

    def submit(self, stream, work):
        self.capturing.get(int(stream), self.streams[int(stream)]).append(work)

    def _copy(self, target_pool, target, source_pool, source, size, stream):
        def work():
            self.check_range(target_pool, target, size)
            self.check_range(source_pool, source, size)
            ctypes.memmove(target, source, size)

        self.submit(stream, work)

    def _allocate(self, pool, size):
        assert not self.capturing
        block = ctypes.create_string_buffer(b"\xfe" * size, size)  # never zeros by luck
        pool[ctypes.addressof(block)] = block
        return ctypes.addressof(block)

    def cuInit(self, Flags):
        assert Flags == 0

    def cuDeviceGet(self, ordinal):
        return driver.CUdevice(ordinal)

    def cuDeviceGetName(self, length, dev):
        return self.gpu_name.ljust(length, b"\0")

    def cuDeviceGetAttribute(self, attrib, dev):
        return {"MAJOR": 8, "MINOR": 7}[attrib.name.removeprefix("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_")]

    def cuDevicePrimaryCtxRetain(self, dev):
        self.retained += 1
        return driver.CUcontext(CONTEXT)

    def cuDevicePrimaryCtxRelease(self, dev):
        assert self.retained > 0
        self.retained -= 1

    def cuCtxPushCurrent(self, ctx):
        assert self.retained > 0
        self.context_stack.append(int(ctx))

    @_in_context
    def cuCtxPopCurrent(self):
        return driver.CUcontext(self.context_stack.pop())

    @_in_context
    def cuStreamCreate(self, Flags):
        assert type(Flags) is int
        self.streams[handle := next(self._handles)] = []
        return driver.CUstream(handle)

    @_in_context
    def cuStreamDestroy(self, hStream):
        del self.streams[int(hStream)]

    @_in_context
    def cuStreamSynchronize(self, hStream):
        assert int(hStream) not in self.capturing
        queue = self.streams[int(hStream)]
        while queue:
            queue.pop(0)()

    @_in_context
    def cuMemAlloc(self, bytesize):
        return driver.CUdeviceptr(self._allocate(self.device_memory, bytesize))

    @_in_context
    def cuMemFree(self, dptr):
        del self.device_memory[int(dptr)]

    @_in_context
    def cuMemAllocHost(self, bytesize):
        return self._allocate(self.pinned_memory, bytesize)

    @_in_context
    def cuMemFreeHost(self, p):
        del self.pinned_memory[p]

    @_in_context
    def cuMemsetD8Async(self, dstDevice, uc, N, hStream):
        self.check_range(self.device_memory, dstDevice, N)
        self.submit(hStream, lambda: ctypes.memset(dstDevice, uc, N))

    @_in_context
    def cuMemcpyHtoDAsync(self, dstDevice, srcHost, ByteCount, hStream):
        self._copy(self.device_memory, dstDevice, self.pinned_memory, srcHost, ByteCount, hStream)

    @_in_context
    def cuMemcpyDtoHAsync(self, dstHost, srcDevice, ByteCount, hStream):
        self._copy(self.pinned_memory, dstHost, self.device_memory, srcDevice, ByteCount, hStream)

    @_in_context
    def cuMemcpyDtoDAsync(self, dstDevice, srcDevice, ByteCount, hStream):
        self._copy(self.device_memory, dstDevice, self.device_memory, srcDevice, ByteCount, hStream)

    @_in_context
    def cuStreamBeginCapture(self, hStream, mode):
        assert isinstance(mode, driver.CUstreamCaptureMode) and int(hStream) in self.streams
        self.capturing[int(hStream)] = []

    @_in_context
    def cuStreamEndCapture(self, hStream):
        self.graphs[handle := next(self._handles)] = self.capturing.pop(int(hStream))
        return driver.CUgraph(handle)

    @_in_context
    def cuGraphInstantiate(self, hGraph, flags):
        self.graphs[handle := next(self._handles)] = list(self.graphs[int(hGraph)])
        return driver.CUgraphExec(handle)

    @_in_context
    def cuGraphDestroy(self, hGraph):
        del self.graphs[int(hGraph)]

    @_in_context
    def cuGraphExecDestroy(self, hGraphExec):
        del self.graphs[int(hGraphExec)]

    @_in_context
    def cuGraphLaunch(self, hGraphExec, hStream):
        for work in self.graphs[int(hGraphExec)]:
            self.submit(hStream, work)
