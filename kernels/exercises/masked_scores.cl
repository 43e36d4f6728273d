//: idea A causal mask is a score of minus infinity
//: hint The query of token `row` starts at `(head * T + row) * head_size`, and the key of token `column` likewise.
//: hint A token sees itself and every earlier one, so `column <= row`.
//: hint Store `-INFINITY` everywhere else, and run the loop only for a score that is visible.
// scores[head, row, column] = scale * query[head, row] @ key[head, column], or -INFINITY if column
// comes after row. `query` and `key` are (heads, T, head_size), and `scores` is (heads, T, T).
// The launch is (T, T, heads). Budget: a masked score reads nothing.
__kernel void masked_scores(__global const float* query, __global const float* key,
                            __global float* scores, int T, int head_size, float scale)
{
    const int column = get_global_id(0), row = get_global_id(1), head = get_global_id(2);
//: solution
    float score = -INFINITY;
    if (column <= row) {
        const int q = (head * T + row) * head_size, k = (head * T + column) * head_size;
        float sum = 0.0f;
        for (int d = 0; d < head_size; d++)
            sum += query[q + d] * key[k + d];
        score = scale * sum;
    }
    scores[(head * T + row) * T + column] = score;
//: starter
    // Your lines.
//: end
}
