//! Small C++ functions for the operations whose Rust meaning has no C++ operator. A file gets only those that it uses.

use std::collections::BTreeSet;

/// In the order in which they are written, each after those that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Helper {
    Min,
    Max,
    Index,
    NonZero,
    CheckedDiv,
    CheckedRem,
    DivCeil,
    NextMultipleOf,
    WrappingAdd,
    WrappingSub,
    WrappingMul,
    WrappingShl,
    NextStep,
    BitCast,
    SaturatingCast,
    UnsignedToFloat,
    Bfloat16ToFloat,
    FloatToBfloat16,
    Reinterpret,
}

impl Helper {
    pub fn needs(self) -> &'static [Self] {
        match self {
            Self::NextMultipleOf => &[Self::DivCeil],
            Self::Bfloat16ToFloat | Self::FloatToBfloat16 => &[Self::BitCast],
            _ => &[],
        }
    }

    fn source(self) -> String {
        let one_line = |result: &str| {
            format!("template <typename T> __aicore__ inline T {self:?}(T a, T b) {{ return {result}; }}")
        };
        let wrapping = |symbol: &str| {
            format!(
                "template <typename T> __aicore__ inline T {self:?}(T a, T b)\n{{\n    \
                 return static_cast<T>(static_cast<uint64_t>(a) {symbol} static_cast<uint64_t>(b));\n}}"
            )
        };
        let checked = |symbol: &str| {
            format!(
                "template <typename T> __aicore__ inline T {self:?}(T a, T b)\n{{\n    \
                 if (b == 0 || (b == -1 && a == static_cast<T>(~0ULL << (8 * sizeof(T) - 1)))) Trap();\n    \
                 return a {symbol} b;\n}}"
            )
        };
        match self {
            Self::Index => {
                "__aicore__ inline uint64_t Index(uint64_t at, uint64_t len) { if (at >= len) Trap(); return at; }"
                    .into()
            }
            Self::NonZero => {
                "template <typename T> __aicore__ inline T NonZero(T b) { if (b == 0) Trap(); return b; }".into()
            }
            Self::CheckedDiv => checked("/"),
            Self::CheckedRem => checked("%"),
            Self::Min => one_line("a < b ? a : b"),
            Self::Max => one_line("a > b ? a : b"),
            Self::DivCeil => one_line("a / b + (a % b != 0)"),
            Self::NextMultipleOf => one_line("DivCeil(a, b) * b"),
            Self::WrappingAdd => wrapping("+"),
            Self::WrappingSub => wrapping("-"),
            Self::WrappingMul => wrapping("*"),
            Self::WrappingShl => wrapping("<<"),
            Self::NextStep => "\
// Stops at `end`, where `at + step` might overflow.
template <typename T> __aicore__ inline T NextStep(T at, T step, T end)
{
    return static_cast<uint64_t>(end) - static_cast<uint64_t>(at) > static_cast<uint64_t>(step) ? at + step : end;
}"
            .into(),
            Self::BitCast => "\
template <typename To, typename From> __aicore__ inline To BitCast(From value)
{
    union Bits {
        __aicore__ Bits() {}
        From from;
        To to;
    } bits;
    bits.from = value;
    return bits.to;
}"
            .into(),
            Self::SaturatingCast => "\
// Rust's `as`: NaN gives 0, and what is out of range the nearest limit. The scalar unit converts only to signed types.
template <typename T> __aicore__ inline T SaturatingCast(float value)
{
    constexpr int bits = 8 * sizeof(T) - (T(-1) < T(1));
    constexpr T most = static_cast<T>(~0ULL >> (64 - bits));
    constexpr T least = static_cast<T>(~most);
    constexpr float half_range = static_cast<float>(1LL << (bits - 2)) * 2.0f;
    if (value != value) return 0;
    if (value >= half_range * 2.0f) return most;
    if (value <= (least == 0 ? 0.0f : half_range * -2.0f)) return least;
    if (bits == 64 && value >= half_range) return static_cast<T>(static_cast<int64_t>(value * 0.5f)) * 2;
    return static_cast<T>(static_cast<int64_t>(value));
}"
            .into(),
            Self::UnsignedToFloat => "\
// The scalar unit converts only from signed types. Keeping the lowest bit keeps the rounding.
__aicore__ inline float UnsignedToFloat(uint64_t value)
{
    if (static_cast<int64_t>(value) >= 0) return static_cast<float>(static_cast<int64_t>(value));
    return static_cast<float>(static_cast<int64_t>((value >> 1) | (value & 1))) * 2.0f;
}"
            .into(),
            Self::Bfloat16ToFloat => "\
__aicore__ inline float Bfloat16ToFloat(uint16_t bits)
{
    return BitCast<float>(static_cast<uint32_t>(bits) << 16);
}"
            .into(),
            Self::FloatToBfloat16 => "\
// Rounds to the nearest, ties to even.
__aicore__ inline uint16_t FloatToBfloat16(float value)
{
    const uint32_t bits = BitCast<uint32_t>(value);
    const uint32_t rounded = value != value ? bits | 0x400000 : bits + 0x7FFF + ((bits >> 16) & 1);
    return static_cast<uint16_t>(rounded >> 16);
}"
            .into(),
            Self::Reinterpret => "\
template <typename To, typename From> __aicore__ inline GlobalTensor<To> Reinterpret(const GlobalTensor<From>& from)
{
    GlobalTensor<To> to;
    to.SetGlobalBuffer(reinterpret_cast<__gm__ To*>(from.GetPhyAddr(0)));
    return to;
}"
            .into(),
        }
    }
}

pub fn write(out: &mut String, helpers: &BTreeSet<Helper>) {
    if !helpers.is_empty() {
        out.push_str("// Operations with their Rust meaning.\nnamespace rs {\n");
        let mut follows_one_line = true;
        for (position, source) in helpers.iter().map(|helper| helper.source()).enumerate() {
            let is_one_line = !source.contains('\n');
            let gap = if position == 0 || (is_one_line && follows_one_line) { "" } else { "\n" };
            out.extend([gap, &source, "\n"]);
            follows_one_line = is_one_line;
        }
        out.push_str("}  // namespace rs\n\n");
    }
}
