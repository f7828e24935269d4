#pragma once

#include <QString>
#include <array>
#include <functional>
#include <span>

#include "core/plan/edits.h"
#include "core/plan/plan.h"

// The changes that the window makes to a plan. Each is one named undo step.
namespace quantscope {

class Document;

// A bit button and its number key.
struct Width {
  int bits;
  Qt::Key key;
  Format format;
  Format unsignedFormat;  // for a layer that has an unsigned format now
};

inline constexpr std::array<Width, 10> kWidths{{
    {1, Qt::Key_1, Format::Binary, Format::Binary},
    {2, Qt::Key_2, Format::Int2, Format::Int2},
    {3, Qt::Key_3, Format::Int3, Format::Int3},
    {4, Qt::Key_4, Format::Int4, Format::UInt4},
    {5, Qt::Key_5, Format::Int5, Format::Int5},
    {6, Qt::Key_6, Format::Int6, Format::Int6},
    {7, Qt::Key_7, Format::Int7, Format::Int7},
    {8, Qt::Key_8, Format::Int8, Format::UInt8},
    {16, Qt::Key_9, Format::Fp16, Format::Fp16},
    {32, Qt::Key_0, Format::Float, Format::Float},
}};

void changeWidth(Scheme& scheme, const Width& width, const Scheme& defaults);

// These pass over layers that cannot be quantized. `value` completes the name "Set LAYERS to ".
void editLayers(Document& document, std::span<const size_t> layers, const QString& value,
                const SchemeChange& change);
void setFormat(Document& document, std::span<const size_t> layers, Format format);
void setWidth(Document& document, std::span<const size_t> layers, const Width& width);
void resetLayers(Document& document, std::span<const size_t> layers);
void setPinned(Document& document, std::span<const size_t> layers, bool pinned);
void shareScale(Document& document, std::span<const size_t> layers, bool shared);
void applySuggestions(Document& document, std::span<const size_t> layers);
void applyAllSuggestions(Document& document);  // pinned layers stay

void editDefaults(Document& document, const QString& value, const SchemeChange& change);
void setPrecision(Document& document, Precision precision);
void setTarget(Document& document, std::string_view target);

std::vector<size_t> quantizableAmong(const Model& model, std::span<const size_t> layers);
bool areAllPinned(const Document& document, std::span<const size_t> layers);

}  // namespace quantscope
