#include "model.h"

typedef model_context run_context;
typedef model_inputs run_inputs;
#define ALIGNMENT 64

#include "runtime.h"
#include "timing.h"
#include "weights.h"
#include "kernels.h"

/* weights.bin starts with this text, unless the model has no weights. */
#define FINGERPRINT "..."

static int has_own_weights(const model_context *context) {
    return context->weights && memcmp(context->weights, FINGERPRINT, sizeof FINGERPRINT - 1) == 0;
}

size_t model_arena_bytes(const model_inputs *inputs) {
    (void)inputs;
    return MODEL_ARENA_BYTES;
}

void model_init(model_context *context) {
    model_reset(context);
}

void model_reset(model_context *context) {
    (void)context;
}

int model_run(model_context *context, const model_inputs *inputs, model_outputs *outputs) {
    REQUIRE(has_own_weights(context), "the weights are not from the conversion that this code is from");
    REQUIRE(((uintptr_t)context->weights | (uintptr_t)context->state | (uintptr_t)context->arena) % ALIGNMENT == 0,
            "the weights, the state and the arena must each start at a multiple of 64 bytes");
    NEED(14272);
    START_TIMING();

    int8_t *image_in = ARENA(11968);
    memcpy(image_in, inputs->in_image, 2304);

    /* "features": Conv 3x3 + ReLU6, int8, [1, 24, 24, 4] -> [1, 24, 24, 16] */
    int8_t *features_out = ARENA(0);
    LAYER(0, conv_3x3_1(context, image_in, FEATURES_WEIGHTS, FEATURES_BIAS, ARENA(9216), features_out));

    /* "pooled": Mean over axes [1, 2], int8, [1, 24, 24, 16] -> [1, 1, 1, 16] */
    int8_t *pooled_out = ARENA(9216);
    LAYER(1, sum_1(features_out, pooled_out));

    /* "scores": Softmax, int8, [1, 1, 1, 16] -> [1, 1, 1, 16] */
    int8_t *scores_out = ARENA(0);
    LAYER(2, softmax_1(pooled_out, SCORES_EXPONENTIALS, scores_out));

    outputs->out_scores.data = scores_out;
    outputs->out_scores.shape[0] = 1;
    outputs->out_scores.shape[1] = 1;
    outputs->out_scores.shape[2] = 1;
    outputs->out_scores.shape[3] = 16;
    return MODEL_DONE;
}
