// Asks Intel's own libraries which devices it may use, and prints the chip of each.
// It also stands in for the kernel's driver, by replacing the calls through which they reach it.
//
//   ROOT  the directory in which cards/renderDN holds the address and the chip of each render node
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <level_zero/ze_api.h>
#include <libdrm/i915_drm.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))
#define LINK "/sys/dev/char/226:%d"

struct card {
	char address[16];
	unsigned chip;
};

static struct card card_of(int minor) {
	char path[PATH_MAX];
	snprintf(path, sizeof path, ROOT "/cards/renderD%d", minor);
	struct card card;
	FILE *file = fopen(path, "r");
	if (!file || fscanf(file, "%15s %x", card.address, &card.chip) != 2)
		abort();
	fclose(file);
	return card;
}

// minor_of is the number of the render node that is open as fd, or 0.
static int minor_of(int fd) {
	char link[32], path[PATH_MAX] = {};
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	REAL(readlink)(link, path, sizeof path - 1);
	int minor = 0;
	sscanf(path, "/dev/dri/renderD%d", &minor);
	return minor;
}

int fstat(int fd, struct stat *to) {
	int failed = REAL(fstat)(fd, to), minor = minor_of(fd);
	if (minor)
		to->st_rdev = makedev(226, minor);
	return failed;
}

int access(const char *path, int mode) { return sscanf(path, LINK, &(int){0}) == 1 ? 0 : REAL(access)(path, mode); }

ssize_t readlink(const char *path, char *to, size_t room) {
	int minor;
	if (sscanf(path, LINK, &minor) != 1)
		return REAL(readlink)(path, to, room);
	return snprintf(to, room, "../../devices/pci0000:00/%s/drm/renderD%d", card_of(minor).address, minor);
}

static int parameter(int fd, int which) {
	switch (which) {
	case I915_PARAM_CHIPSET_ID:
		return card_of(minor_of(fd)).chip;
	case I915_PARAM_CS_TIMESTAMP_FREQUENCY:
		return 19200000;
	}
	return which == I915_PARAM_HAS_EXEC_SOFTPIN;
}

static int query(const struct drm_i915_query_item *item) {
	const struct drm_i915_query_topology_info layout = {
		.max_slices = 1, .max_subslices = 1, .max_eus_per_subslice = 16,
		.subslice_offset = 1, .subslice_stride = 1, .eu_offset = 2, .eu_stride = 2,
	};
	const unsigned char present[] = {1, 1, 0xff, 0xff};
	if (item->query_id != DRM_I915_QUERY_TOPOLOGY_INFO)
		return -EINVAL;
	if (item->length > 0)
		memcpy(mempcpy((void *)item->data_ptr, &layout, sizeof layout), present, sizeof present);
	return sizeof layout + sizeof present;
}

int ioctl(int fd, unsigned long request, void *argument) {
	static _Atomic unsigned handles;
	if (_IOC_TYPE(request) != DRM_IOCTL_BASE)
		return REAL(ioctl)(fd, request, argument);
	switch (_IOC_NR(request)) {
	case _IOC_NR(DRM_IOCTL_VERSION):
		strcpy(((struct drm_version *)argument)->name, "i915");
		break;
	case _IOC_NR(DRM_IOCTL_I915_GETPARAM): {
		struct drm_i915_getparam *asked = argument;
		*asked->value = parameter(fd, asked->param);
		break;
	}
	case _IOC_NR(DRM_IOCTL_I915_QUERY): {
		struct drm_i915_query_item *item = (void *)((struct drm_i915_query *)argument)->items_ptr;
		item->length = query(item);
		break;
	}
	case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM): {
		struct drm_i915_gem_context_param *asked = argument;
		if (asked->param == I915_CONTEXT_PARAM_GTT_SIZE)
			asked->value = 1ULL << 48;
		break;
	}
	case _IOC_NR(DRM_IOCTL_I915_GEM_USERPTR):
		((struct drm_i915_gem_userptr *)argument)->handle = ++handles;
		break;
	}
	return 0;
}

static void print_devices(ze_driver_handle_t driver) {
	ze_device_handle_t devices[8];
	uint32_t count = 0;
	if (zeDeviceGet(driver, &count, NULL) != ZE_RESULT_SUCCESS || zeDeviceGet(driver, &count, devices) != ZE_RESULT_SUCCESS)
		abort();
	for (uint32_t i = 0; i < count; i++) {
		ze_device_properties_t properties = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
		zeDeviceGetProperties(devices[i], &properties);
		printf(" %04x", properties.deviceId);
	}
}

int main(void) {
	setenv("ZE_ENABLE_ALT_DRIVERS", "libze_intel_gpu.so.1", 1); // it is not where the loader looks
	setenv("NEO_CACHE_PERSISTENT", "0", 1);                     // it would write below $HOME
	ze_driver_handle_t drivers[8];                              // one for each family of chips
	uint32_t count = 8;
	if (zeInit(ZE_INIT_FLAG_GPU_ONLY) != ZE_RESULT_SUCCESS || zeDriverGet(&count, drivers) != ZE_RESULT_SUCCESS)
		count = 0;
	printf("has");
	for (uint32_t i = 0; i < count; i++)
		print_devices(drivers[i]);
	printf("\n");
	fflush(stdout);
	_exit(0);
}
