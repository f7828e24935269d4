#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

// What transformers.js reads in a folder: its part of config.json, and the names of a model's variants.
namespace quantscope {

struct Model;
struct Plan;

inline constexpr const char* kBrowserSettings = "transformers.js_config";

// As its `dtype` option names it, by the width of most of the inner layers' weights: "q4f16".
std::string variantOf(const Model& model, const Plan& plan, bool inFloat16);
std::filesystem::path variantFile(const std::string& stem,
                                  const std::string& variant);  // "onnx/model_q4f16.onnx"
std::string withoutVariant(const std::string& stem);

std::vector<std::filesystem::path> underscoredDataFiles(
    const std::filesystem::path& model);  // those that exist

// It fetches as many data files as the settings count for each model.
void declareDataFiles(nlohmann::ordered_json& settings, std::span<const std::filesystem::path> models);

// Makes the settings true to the folder, which this variant has joined. `hasFloat16Cache` is about that one.
void declareVariant(nlohmann::ordered_json& settings, const std::filesystem::path& folder,
                    const std::string& variant, bool hasFloat16Cache);

}  // namespace quantscope
