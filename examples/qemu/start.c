/* Starts a program on qemu's Cortex-M boards. The C library's own start-up code does the rest. */
void _start(void);

static unsigned long long first_stack[32];

static void reset(void) {
    *(volatile unsigned *)0xe000ed88 = 0xf << 20; /* This switches the floating-point unit on. */
    _start();
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void);
} vectors = {first_stack + 32, reset};
