//: idea Partial softmaxes merge, so one query can use many work-items
//: hint Each chunk's total and sums are relative to that chunk's own maximum. First find the largest of the head's maxima.
//: hint Chunk c's factor is `exp(maxima[first + c] - maximum)`. It applies to the chunk's total and to its sum alike.
//: hint Add up the scaled totals and the scaled `sums[(first + c) * head_size + d]`, and divide once at the end.
// Attention of one query for each head, in two launches. `keys` and `values` are (heads, capacity,
// head_size), with `length` rows in use. attend_chunk is finished; write merge_chunks.

// The launch is (chunk_count, heads). `maxima` and `totals` are (heads, chunk_count), and `sums`,
// which starts as zeros, is (heads, chunk_count, head_size). The query is already scaled.
__kernel void attend_chunk(__global const float* query, __global const float* keys,
                           __global const float* values, __global float* maxima,
                           __global float* totals, __global float* sums,
                           int length, int capacity, int head_size, int chunk_size)
{
    const int chunk = get_global_id(0), head = get_global_id(1);
    const int slot = head * get_global_size(0) + chunk;
    __global float* own_sums = sums + slot * head_size;
    float maximum = -INFINITY, total = 0.0f;
    for (int k = chunk * chunk_size; k < min((chunk + 1) * chunk_size, length); k++) {
        const int row = (head * capacity + k) * head_size;
        float score = 0.0f;
        for (int d = 0; d < head_size; d++)
            score += query[head * head_size + d] * keys[row + d];
        const float new_maximum = fmax(maximum, score);
        const float correction = exp(maximum - new_maximum), weight = exp(score - new_maximum);
        maximum = new_maximum;
        total = total * correction + weight;
        for (int d = 0; d < head_size; d++)
            own_sums[d] = own_sums[d] * correction + weight * values[row + d];
    }
    maxima[slot] = maximum;
    totals[slot] = total;
}

// Merge each head's chunks into `output`, (heads, head_size). The launch is (head_size, heads).
__kernel void merge_chunks(__global const float* maxima, __global const float* totals,
                           __global const float* sums, __global float* output,
                           int chunk_count, int head_size)
{
    const int d = get_global_id(0), head = get_global_id(1);
    const int first = head * chunk_count;  // the slot of this head's chunk 0
//: solution
    float largest = -INFINITY, merged_total = 0.0f, merged_sum = 0.0f;
    for (int c = 0; c < chunk_count; c++)
        largest = fmax(largest, maxima[first + c]);
    for (int c = 0; c < chunk_count; c++) {
        const float factor = exp(maxima[first + c] - largest);
        merged_total += factor * totals[first + c];
        merged_sum += factor * sums[(first + c) * head_size + d];
    }
    output[head * head_size + d] = merged_sum / merged_total;
//: starter
    // Your lines.
//: end
}
