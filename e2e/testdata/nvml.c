// A stand-in for libnvidia-ml, the library through which nvidia-smi and the NVIDIA Container Toolkit reach the driver.
// It has two cards. As with the driver, a program can use only those whose device node it has.
//
//   NVML_DEV   where the nodes are, if not in /dev
//   NVML_LOST  the index of a card that has fallen off the bus
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, GPU_IS_LOST = 15 };

typedef const struct {
	const char *uuid, *name;
	unsigned bus;
	unsigned long long mebibytes;
} card;

static card cards[] = {
	{"GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77", "NVIDIA A100-PCIE-40GB", 0x3b, 40960},
	{"GPU-0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0", "NVIDIA L4", 0xaf, 23034},
};
static const unsigned count = sizeof cards / sizeof *cards;

static int say(char *to, unsigned room, const char *text) {
	snprintf(to, room, "%s", text);
	return SUCCESS;
}

static int give(unsigned *to, unsigned number) {
	*to = number;
	return SUCCESS;
}

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return code == GPU_IS_LOST ? "GPU is lost" : "Unknown Error"; }
int nvmlSystemGetDriverVersion(char *to, unsigned room) { return say(to, room, VERSION); }
int nvmlSystemGetCudaDriverVersion(unsigned *to) { return give(to, 12080); }
int nvmlDeviceGetCount_v2(unsigned *to) { return give(to, count); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, card **to) {
	const char *dev = getenv("NVML_DEV"), *lost = getenv("NVML_LOST");
	char node[4096];
	snprintf(node, sizeof node, "%s/nvidia%u", dev ? dev : "/dev", index);
	if (access(node, R_OK | W_OK) != 0)
		return NO_PERMISSION;
	if (lost && strtoul(lost, NULL, 10) == index)
		return GPU_IS_LOST;
	*to = &cards[index];
	return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, card **to) {
	for (unsigned index = 0; index < count; index++)
		if (strcmp(cards[index].uuid, uuid) == 0)
			return nvmlDeviceGetHandleByIndex_v2(index, to);
	return NOT_FOUND;
}

int nvmlDeviceGetUUID(card *c, char *to, unsigned room) { return say(to, room, c->uuid); }
int nvmlDeviceGetName(card *c, char *to, unsigned room) { return say(to, room, c->name); }
int nvmlDeviceGetIndex(card *c, unsigned *to) { return give(to, c - cards); }
int nvmlDeviceGetMinorNumber(card *c, unsigned *to) { return give(to, c - cards); }
int nvmlDeviceIsMigDeviceHandle(card *c, unsigned *to) { return give(to, 0); }
int nvmlDeviceGetMigMode(card *c, unsigned *current, unsigned *pending) { return NOT_SUPPORTED; }

struct memory {
	unsigned version;
	unsigned long long total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(card *c, struct memory *to) {
	*to = (struct memory){.version = to->version, .total = c->mebibytes << 20, .free = c->mebibytes << 20};
	return SUCCESS;
}

struct pci {
	char short_address[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char address[32];
};

static int short_address(unsigned index, char *to, unsigned room) {
	snprintf(to, room, "0000:%02X:00.0", cards[index].bus);
	return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(card *c, struct pci *to) {
	*to = (struct pci){.bus = c->bus};
	snprintf(to->address, sizeof to->address, "00000000:%02X:00.0", c->bus);
	return short_address(c - cards, to->short_address, sizeof to->short_address);
}

// nvidia-smi does not start without this table, whose first entry is its size. It does without the functions that are missing.
static int is_supported(card *c, unsigned *to) { return give(to, 1); }
static void *exports[311] = {(void *)sizeof exports, [72] = is_supported, [81] = short_address};

int nvmlInternalGetExportTable(void **to, const void *id) {
	*to = exports;
	return SUCCESS;
}
