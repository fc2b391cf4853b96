/* Four sums in four ordinary registers, for processors without vectors. */
typedef struct {
    int32_t lanes[4];
} sums4;

INLINE int32_t lane(sums4 sums, int index) { return sums.lanes[index]; }

INLINE void store4(sums4 sums, const channel_data *data, int32_t channel, const encoding *out, int8_t *y,
                   int32_t count) {
    UNROLL(4)
    for (int i = 0; i < 4; i++) {
        const factor f = {data->multipliers[channel + i], data->shifts[channel + i]};
        if (i < count) y[i] = requantize(sums.lanes[i] + data->bias[channel + i], f, out);
    }
}
