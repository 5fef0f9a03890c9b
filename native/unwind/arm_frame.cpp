#include "unwind/arm_frame.hpp"

namespace offperf {
namespace {

constexpr u32 kFirstPreserved = 4, kLastPreserved = 11;
// Registers are saved first, so later stores are of no interest.
constexpr size_t kStoresKept = 32;

Rule rule_for(ArmValue value) {
    if (value.kind == ArmValue::kUnknown) return {Rule::kUndefined};
    auto kind = value.kind == ArmValue::kSum ? Rule::kRegisterOffset : Rule::kAtRegisterOffset;
    return {kind, value.base, static_cast<i32>(value.offset)};
}

}  // namespace

ArmFrame::ArmFrame() {
    for (u8 number = 0; number < kArmPc; ++number) registers_[number] = {ArmValue::kSum, number};
}

ArmValue ArmFrame::load(ArmValue address) const {
    if (address.kind != ArmValue::kSum) return {};
    for (const auto& [place, value] : stored_)
        if (place == address) return value;
    return {ArmValue::kLoaded, address.base, address.offset};
}

void ArmFrame::store(ArmValue address, ArmValue value) {
    if (address.kind != ArmValue::kSum) return;
    for (auto& [place, earlier] : stored_)
        if (place == address) return void(earlier = value);
    if (stored_.size() < kStoresKept) stored_.emplace_back(address, value);
}

void ArmFrame::pop(u32 list) {
    ArmValue address = registers_[kArmSp];
    for (u32 number = 0; number < 16; ++number)
        if (list >> number & 1) registers_[number] = load(address), address = address.plus(4);
    if (!(list >> kArmSp & 1)) registers_[kArmSp] = address;
}

std::optional<FrameRules> ArmFrame::returning_to(ArmValue address, bool from_signal) const {
    if (address.kind == ArmValue::kUnknown || registers_[kArmSp].kind == ArmValue::kUnknown) return std::nullopt;
    FrameRules rules{rule_for(registers_[kArmSp]), rule_for(address), {}, from_signal};
    for (u8 number = 0; number < kArmPc; ++number) {
        bool matters = from_signal ? number != kArmSp : number >= kFirstPreserved && number <= kLastPreserved;
        if (matters && !(registers_[number] == ArmValue{ArmValue::kSum, number}))
            rules.changed.push_back({number, rule_for(registers_[number])});
    }
    return rules;
}

std::optional<FrameRules> ArmFrame::undoing_prologue() const {
    const ArmValue& stack_pointer = registers_[kArmSp];
    if (stack_pointer.kind != ArmValue::kSum || stack_pointer.base != kArmSp) return std::nullopt;
    FrameRules rules{{Rule::kRegisterOffset, kArmSp, static_cast<i32>(0 - stack_pointer.offset)}, {}, {}};
    u32 saved = 0;
    for (const auto& [place, value] : stored_) {
        if (place.base != kArmSp || value.kind != ArmValue::kSum || value.offset || saved >> value.base & 1) continue;
        saved |= 1u << value.base;
        Rule rule{Rule::kAtCfaOffset, 0, static_cast<i32>(place.offset)};
        if (value.base == kArmLr) rules.return_address = rule;
        else if (value.base >= kFirstPreserved && value.base <= kLastPreserved) rules.changed.push_back({value.base, rule});
    }
    return saved >> kArmLr & 1 ? std::optional(rules) : std::nullopt;
}

}  // namespace offperf
