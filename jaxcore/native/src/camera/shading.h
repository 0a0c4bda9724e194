// Turns what a ray meets, and the light there, into a colour. jaxcore/shading.py is its portable
// twin, and names the constants. Colours are linear unless they are called sRGB.
#pragma once

#include "lanes.h"

namespace voxjax {

// How a block looks: its red, green and blue in sRGB bytes from the lowest up, and above them
// these.
constexpr int kGlowShift = 24;
constexpr int32_t kClearFluid = 1 << 28, kGlass = 1 << 29, kKeepsLightOut = 1 << 30;

constexpr int32_t kFullSky = 0xF000, kCutFaceLight = 0xB000;
constexpr float kGamma = 2.2f;

using Brightness = std::array<Float, 4>;  // shares of full red, green, blue and sky

// Takes the coefficients from the constant up. Colours need not have the same bits everywhere, so
// this may fuse its products and sums.
template <typename... Higher>
VOXJAX_ANYWHERE Float polynomial([[maybe_unused]] Float x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(x, polynomial(x, higher...), splat(constant));
#else
    return x * polynomial(x, higher...) + constant;
#endif
  }
}

// These three are right to a hundred thousandth, and serve every lane at once.
VOXJAX_ANYWHERE inline Float log_2(Float value) {
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const Int exponent = (bits_of(value) - kRootOfHalf) >> 23;
  const Float x = float_of(bits_of(value) - exponent * (1 << 23)) - 1.0f;
  return to_float(exponent) + x * polynomial(x, 1.4427004f, -0.72119575f, 0.47992557f, -0.36692577f,
                                             0.31689819f, -0.20228926f);
}

VOXJAX_ANYWHERE inline Float exp_2(Float exponent) {
  exponent = min(max(exponent, splat(-100.0f)), splat(100.0f));
  const Int whole = nearest(exponent);
  const Float x = exponent - to_float(whole);
  return polynomial(x, 1.0f, 0.69312105f, 0.24022349f, 0.055921976f, 0.0096663685f) *
         float_of((whole + 127) << 23);
}

VOXJAX_ANYWHERE inline Float power(Float base, float exponent) {
  return base > 0.0f ? exp_2(log_2(magnitude(base)) * exponent) : Float{};
}

VOXJAX_ANYWHERE inline Float to_srgb(Float colour) {
  const Float square = colour * colour;
  return min(power(square / (1.0f + 0.6f * square), 0.5f / kGamma), splat(1.0f));
}

VOXJAX_ANYWHERE inline Floats to_sun() { return {splat(-0.75f), splat(0.6f), splat(0.28f)}; }

VOXJAX_ANYWHERE inline Brightness brightness_of(const float* by_level, Int light) {
  const auto channel = [&](int n) { return look_up_in_sixteen(by_level, light >> 4 * n & 15); };
  return {channel(0), channel(1), channel(2), channel(3)};
}

VOXJAX_ANYWHERE inline Floats backdrop(const Floats& direction, float daylight) {
  const Float height = min(max(1.0f + 1.2f * direction[1], Float{}), splat(1.0f));
  const auto channel = [&](float horizon, float zenith) {
    return (horizon + height * (zenith - horizon)) * (0.02f + 0.98f * daylight * daylight);
  };
  return {channel(0.1f, 0.42f), channel(0.14f, 0.58f), channel(0.26f, 0.86f)};
}

VOXJAX_ANYWHERE inline Float speckle(const Ints& cell) {
  const Int mixed = wrapping_product(cell[0], 73856093) ^ wrapping_product(cell[1], 19349663) ^
                    wrapping_product(cell[2], 83492791);
  return 0.88f + to_float(wrapping_product(mixed, 2654435761u) >> 24 & 255) * (0.24f / 255);
}

// A face's colour in the shade, and what the sun adds to that.
struct Shades {
  Floats shaded, sunlight;
};

VOXJAX_ANYWHERE inline Shades shade(Int look, Float tone, const Floats& normal,
                                    const Brightness& brightness, float daylight) {
  const Float sky = daylight * brightness[3], sun = sky * max(dot(normal, to_sun()), Float{});
  const Float dome = 0.8f + dot(normal, {splat(0.06f), splat(0.2f), splat(-0.06f)});
  const Float glow = to_float(look >> kGlowShift & 15) * (1.0f / 15);
  const Float least = 0.012f + 1.5f * glow * glow;
  const Mask has_face = dot(normal, normal) > 0.0f;
  const float skylight[] = {0.4f, 0.47f, 0.62f}, sunlight[] = {0.8f, 0.68f, 0.5f};
  Shades shades;
  for (int n = 0; n < 3; ++n) {
    const Float own = tone * power(to_float(look >> 8 * n & 255) * (1.0f / 255), kGamma);
    const Float light = dome * (sky * skylight[n] + 2.2f * brightness[n]) + least;
    shades.shaded[n] = own * (has_face ? light : splat(0.2f));
    shades.sunlight[n] = own * sun * sunlight[n];
  }
  return shades;
}

// Returns the share of a clear block's colour that is what lies `thickness` behind its face.
VOXJAX_ANYWHERE inline Float showing_through(Int look, Mask is_inside, Float thickness) {
  constexpr float kLog2OfE = 1.442695f;
  const Float fading = is_inside ? splat(-kLog2OfE / 40) : splat(-kLog2OfE / 5);
  return (look & kGlass) != 0 ? splat(0.6f) : 0.7f * exp_2(fading * thickness);
}

}  // namespace voxjax
