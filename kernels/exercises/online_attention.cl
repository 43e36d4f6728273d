//: idea Rescaling the weighted sums too removes the score matrix
//: hint Set all `value_size` of `sums` to zero first: an output starts as garbage, and NaN times 0 is NaN.
//: hint For each k below `visible_count`, compute the score, skip it if it is `-INFINITY`, and update `maximum` and `total` as in online_softmax.
//: hint Each sum follows the total: `sums[d] = sums[d] * correction + weight * values[k * value_size + d]`. Divide by the total after the last key.
// output = softmax(scale * query @ key.T + mask) @ value, with a work-item for each query of each
// head. The score of key k is scale * (own_query @ row k of keys) + own_mask[k % mask_columns].
// Every query sees at least one key. Budget: a work-item reads each key only once.
__kernel void online_attention(__global const float* query, __global const float* key,
                               __global const float* value, __global const float* mask,
                               __global float* output, int query_count, int key_count,
                               int head_size, int value_size, float scale, int is_causal,
                               int mask_repeat, int mask_length, int mask_rows, int mask_columns)
{
    const int row = get_global_id(0), head = get_global_id(1);
    const int visible_count = is_causal ? min(row + 1, key_count) : key_count;  // keys to visit
    const int mask_row = head / mask_repeat % mask_length * mask_rows + row % mask_rows;
    __global const float* own_mask = mask + mask_row * mask_columns;
    __global const float* own_query = query + (head * query_count + row) * head_size;
    __global const float* keys = key + head * key_count * head_size;  // rows of head_size
    __global const float* values = value + head * key_count * value_size;  // rows of value_size
    __global float* sums = output + (head * query_count + row) * value_size;  // one such row
//: solution
    float maximum = -INFINITY, total = 0.0f;
    for (int d = 0; d < value_size; d++)
        sums[d] = 0.0f;
    for (int k = 0; k < visible_count; k++) {
        float product = 0.0f;
        for (int d = 0; d < head_size; d++)
            product += own_query[d] * keys[k * head_size + d];
        const float score = scale * product + own_mask[k % mask_columns];
        if (score == -INFINITY)
            continue;
        const float new_maximum = fmax(maximum, score);
        const float correction = exp(maximum - new_maximum), weight = exp(score - new_maximum);
        maximum = new_maximum;
        total = total * correction + weight;
        for (int d = 0; d < value_size; d++)
            sums[d] = sums[d] * correction + weight * values[k * value_size + d];
    }
    for (int d = 0; d < value_size; d++)
        sums[d] = sums[d] / total;
//: starter
    // Your lines.
//: end
}
