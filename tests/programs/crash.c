/* Waits for five launches, then enqueues two that can never start, and crashes. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <signal.h>

int main(void) {
    const char *source = "kernel void Survivor() {}";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "Survivor", NULL);
    cl_event never = clCreateUserEvent(context, NULL);
    for (int launch = 0; launch < 7; launch++) {
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, launch >= 5,
                               launch >= 5 ? &never : NULL, NULL);
        if (launch == 4) clFinish(queue);
    }
    return raise(SIGKILL);
}
