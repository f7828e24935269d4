#pragma once

#include <cmath>
#include <numbers>

#include "core/base/atomic_file.h"
#include "tests/support/test_models.h"

// Tiny model folders, as optimum leaves them.
namespace quantscope::test {

inline std::filesystem::path put(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  writeFileAtomically(path, bytes);
  return path;
}

// Words and signs: [PAD] 0, [UNK] 1, [CLS] 2, [SEP] 3, a 4, good 5, bad 6, film 7, é 8, "," 9, "\"" 10, # 11.
inline void putTokenizer(const std::filesystem::path& folder) {
  put(folder / "tokenizer.json", R"({"version": "1.0", "added_tokens": [],
    "normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
    "model": {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2,
      "[SEP]": 3, "a": 4, "good": 5, "bad": 6, "film": 7, "é": 8, ",": 9, "\"": 10, "#": 11}}})");
}

// 16-bit PCM, with the channels interleaved.
inline std::string wav(const std::vector<float>& values, int rate, int channels = 1) {
  std::string bytes;
  const auto add = [&](int64_t number, int width) {
    bytes.append(reinterpret_cast<const char*>(&number), width);
  };
  bytes += "RIFF";
  add(36 + 2 * std::ssize(values), 4);
  bytes += "WAVEfmt ";
  for (const auto& [number, width] : {std::pair(16, 4),
                                      {1, 2},
                                      {channels, 2},
                                      {rate, 4},
                                      {2 * rate * channels, 4},
                                      {2 * channels, 2},
                                      {16, 2}})
    add(number, width);
  bytes += "data";
  add(2 * std::ssize(values), 4);
  for (const float value : values) add(std::lrint(32768 * value), 2);
  return bytes;
}

inline std::vector<float> tone(double hertz, int rate, int count) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = static_cast<float>(0.5 * std::sin(2 * std::numbers::pi * hertz * i / rate));
  return values;
}

// An encoder of text and a merged decoder, which counts on from each token: 8, 9, 10, and 11 for the end. Its
// cache holds the tokens' embeddings.
inline std::filesystem::path putTranslator(const std::filesystem::path& folder,
                                           const std::string& inner = "") {
  putTokenizer(folder);
  put(folder / "config.json", R"({"decoder_start_token_id": 8, "eos_token_id": 11})");
  std::filesystem::create_directories(folder / inner);
  writeModel(folder / inner / "encoder_model.onnx", R"(
    encoder (int64[batch, tokens] input_ids, int64[batch, tokens] attention_mask)
        => (float[batch, tokens, 16] last_hidden_state) {
      rows = Gather(table, input_ids)
      ["/model/layers.0/mix/MatMul"] last_hidden_state = MatMul(rows, val_7)
    })",
             {{"table", randomTensor({12, 16}, 1)}, {"val_7", randomTensor({16, 16}, 2, 0.25F)}});
  std::vector<float> own(12 * 16);
  std::vector<float> next(16 * 12);
  for (int token = 0; token < 12; ++token) {
    own[token * 16 + token] = 1;
    next[token * 12 + (token + 1) % 12] = 50;
  }
  writeModel(folder / inner / "decoder_model_merged.onnx", R"(
    decoder (int64[batch, tokens] input_ids, float[batch, states, 16] encoder_hidden_states,
             int64[batch, states] encoder_attention_mask, float[batch, past, 16] "past_key_values.0.decoder.key",
             bool[1] use_cache_branch)
        => (float[batch, tokens, 12] logits, float[batch, all, 16] "present.0.decoder.key") {
      rows = Gather(embedding, input_ids)
      "present.0.decoder.key" = If(use_cache_branch) <
        then_branch = cached () => (float[batch, all, 16] longer) {
          longer = Concat<axis = 1>("past_key_values.0.decoder.key", rows)
        },
        else_branch = fresh () => (float[batch, all, 16] same) { same = Identity(rows) }>
      heard = ReduceMean<axes = [1, 2]>(encoder_hidden_states)
      mixed = Add(rows, heard)
      logits = MatMul(mixed, head)
    })",
             {{"embedding", Tensor::of(ElementType::Float32, {12, 16}, own)},
              {"head", Tensor::of(ElementType::Float32, {16, 12}, next)}});
  return folder;
}

}  // namespace quantscope::test
