/* Where each constant lies, and its shape. */
#define FEATURES_WEIGHTS ((const int8_t *)WEIGHTS(64)) /* [1, 9, 16, 4] */
#define FEATURES_BIAS ((const int32_t *)WEIGHTS(640)) /* [2, 1, 16] */
#define SCORES_EXPONENTIALS ((const int32_t *)WEIGHTS(768)) /* [256] */
