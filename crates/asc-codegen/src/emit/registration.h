// The first launch registers the kernel. If that fails, later ones do nothing and set no error. So after a first launch
// that failed, one of no blocks tells why: only for a registered kernel does it reach the runtime, which refuses it.
template <int (*start)(void*, uint32_t, const uint64_t*)>
static int StartIfRegistered(void* stream, uint32_t blocks, const uint64_t* words)
{
    bool is_first = false;
    static const int first = (is_first = true, start(stream, blocks, words));
    if (is_first) return first;
    static const bool is_registered = first == ACL_SUCCESS || start(stream, 0, words) != ACL_SUCCESS;
    return is_registered ? start(stream, blocks, words) : first;
}
