//: idea A cache's pitch is its capacity, not its length
//: hint The element to copy is `rows[(token * head_count + head) * head_size + d]`.
//: hint It goes to row `position + token` of its head.
//: hint Each head owns `capacity` rows, however few of them are in use.
// Copy new keys into the cache: cache[head, position + token] = rows[token, head]. `rows` is
// (tokens, head_count, head_size), and `cache` is (head_count, capacity, head_size). Its other
// rows must stay as they are. The launch is (head_size, head_count, tokens).
__kernel void append_cache(__global const float* rows, __global float* cache,
                           int position, int capacity, int head_count, int head_size)
{
    const int d = get_global_id(0), head = get_global_id(1), token = get_global_id(2);
//: solution
    const float element = rows[(token * head_count + head) * head_size + d];
    cache[(head * capacity + position + token) * head_size + d] = element;
//: starter
    // Your lines.
//: end
}
