// Asks AMD's own libraries which devices it may use, and prints the address of each.
// It also stands in for the kernel's driver, by replacing the calls through which they reach it.
// As with the driver, it can use only the devices whose node it has.
//
//   ROOT  the directory that holds the driver's part of /sys
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <libdrm/amdgpu.h>
#include <linux/kfd_ioctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

static const char *moved(const char *path, char room[static PATH_MAX]) {
	const char topology[] = "/sys/devices/virtual/kfd/";
	if (strncmp(path, topology, strlen(topology)) != 0)
		return path;
	snprintf(room, PATH_MAX, ROOT "/sys/class/kfd/%s", path + strlen(topology));
	return room;
}

FILE *fopen(const char *path, const char *mode) { return REAL(fopen)(moved(path, (char[PATH_MAX]){}), mode); }
DIR *opendir(const char *path) { return REAL(opendir)(moved(path, (char[PATH_MAX]){})); }

static void apertures(struct kfd_ioctl_get_process_apertures_new_args *to) {
	struct kfd_process_device_apertures *each = (void *)to->kfd_process_device_apertures_ptr;
	to->num_of_nodes--; // the first is the processor
	for (unsigned i = 0; i < to->num_of_nodes; i++)
		each[i] = (struct kfd_process_device_apertures){
			.gpu_id = i + 1,
			.lds_base = 1ULL << 48, .lds_limit = (1ULL << 48) + 0xffffffff,
			.scratch_base = 2ULL << 48, .scratch_limit = (2ULL << 48) + 0xffffffff,
			.gpuvm_base = 1 << 14, .gpuvm_limit = (1ULL << 47) - 1,
		};
}

int ioctl(int fd, unsigned long request, void *argument) {
	static _Atomic unsigned handles;
	if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE)
		return REAL(ioctl)(fd, request, argument);
	switch (_IOC_NR(request)) {
	case _IOC_NR(AMDKFD_IOC_GET_VERSION):
		*(struct kfd_ioctl_get_version_args *)argument = (struct kfd_ioctl_get_version_args){1, 11};
		break;
	case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
		apertures(argument);
		break;
	case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
		((struct kfd_ioctl_alloc_memory_of_gpu_args *)argument)->handle = ++handles;
		break;
	case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
		((struct kfd_ioctl_get_clock_counters_args *)argument)->system_clock_freq = 1000000000;
		break;
	case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
		usleep(10000);
		((struct kfd_ioctl_wait_events_args *)argument)->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
		break;
	}
	return 0;
}

// libdrm, too, would ask the driver.
int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, amdgpu_device_handle *to) {
	*to = (void *)(long)fd;
	return 0;
}

int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *to) {
	*to = (struct amdgpu_gpu_info){.gpu_counter_freq = 100000};
	return 0;
}

const char *amdgpu_get_marketing_name(amdgpu_device_handle device) { return "a stand-in"; }
int amdgpu_device_get_fd(amdgpu_device_handle device) { return (long)device; }
int amdgpu_device_deinitialize(amdgpu_device_handle device) { return 0; }

int hipGetDeviceCount(int *count);
int hipDeviceGetPCIBusId(char *to, int room, int device);

int main(void) {
	setenv("HSA_DISABLE_IMAGE", "1", 1); // textures would need more of the driver
	int count = 0;
	hipGetDeviceCount(&count);
	printf("has");
	for (int device = 0; device < count; device++) {
		char address[32] = "?";
		hipDeviceGetPCIBusId(address, sizeof address, device);
		printf(" %s", address);
	}
	printf("\n");
	fflush(stdout);
	_exit(0);
}
